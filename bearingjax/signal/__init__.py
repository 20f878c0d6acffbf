"""Pure functions on signals: wavelets, scalograms, envelopes, orders, noise."""
