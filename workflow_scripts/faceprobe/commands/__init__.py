"""The work of the commands that look after a study, such as check, plan, clean and export."""
