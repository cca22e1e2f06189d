"""The database, the job queue and the artifact files."""
