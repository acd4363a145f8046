"""Shell and Java jobs, which run one program once."""
