"""`faceprobe export`: what can be published of a study. Only what is listed here is kept."""
