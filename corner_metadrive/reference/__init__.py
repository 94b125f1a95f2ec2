"""The reference: the distribution of the risk that naturally follows a history (paper section 4.1)."""
