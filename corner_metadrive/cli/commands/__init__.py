"""One module a command, each with a function of its own name. They import the heavy parts only when called."""
