"""What a busy or failing platform does to attempts, to jobs and to its own machines."""
