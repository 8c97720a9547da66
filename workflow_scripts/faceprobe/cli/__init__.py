"""The command line. It declares the options, and leaves the work to the layers below."""
