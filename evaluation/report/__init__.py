"""`report.html`: what it says about topics and documents, and the page that shows it."""
