"""The profiler: what ran and for how long, as a report and as a trace."""
