"""Do VLMs reason about faces? The commands, config and tables are public; modules are private."""
