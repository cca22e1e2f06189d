"""From a patient's record to a case, and from an answer to FHIR and CDS Hooks."""
