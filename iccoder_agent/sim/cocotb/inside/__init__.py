"""Code that runs in the sandbox, on the project's Python, which may be as old as 3.8. It imports nothing of ours."""
