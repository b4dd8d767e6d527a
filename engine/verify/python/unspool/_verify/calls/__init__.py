"""The call level: a compiled call against its Python function, which runs in a sealed child process."""
