"""What the commands do, as functions. Each job has one module."""
