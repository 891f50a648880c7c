"""Records in other formats and envelopes become JSON events here, so all that follows knows only JSON."""
