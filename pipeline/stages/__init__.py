"""The stages. Each reads what earlier ones left in the run folder, and writes its own output."""
