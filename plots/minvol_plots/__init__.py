"""Pictures of results, for the API and the command alike."""
