"""Do VLMs reason about faces? The commands, config and tables are public; modules are private."""


def snakefile() -> str:
    """The workflow, for a study's own Snakefile to include. No other Python name is public."""
    from faceprobe.base.locations import WORKFLOW

    return str(WORKFLOW / "Snakefile")
