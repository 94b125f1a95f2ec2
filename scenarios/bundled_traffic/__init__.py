"""The recipe for the simulated traffic that the bundled library is fitted on. See docs/bundled-traffic.md."""
