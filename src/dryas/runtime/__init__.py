"""Jobs, the protocol that engines implement, and the parts that engines share."""
