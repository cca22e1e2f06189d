"""Reading a patient's FHIR resources as a model's inputs."""
