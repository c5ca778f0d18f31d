"""Records what the project's own functions give while its tests run."""
