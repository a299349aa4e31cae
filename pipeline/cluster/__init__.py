"""Running the stages on Ray. Only these modules import it, and only when it is wanted."""
