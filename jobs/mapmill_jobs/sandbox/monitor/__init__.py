"""The monitor: a small process outside the sandbox that supervises one script at a time.

It starts the script, measures its resource usage, and kills its process tree when the script exits, exceeds a
limit or is killed, or when the caller dies. A monitor is reused, so a script costs at most one fork of a small
single-threaded process. To stay small it imports only the standard library and, relatively, this package.
"""
