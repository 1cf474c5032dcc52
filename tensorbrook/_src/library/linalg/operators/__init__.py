"""Linear operators: matrices that act through their structure."""
