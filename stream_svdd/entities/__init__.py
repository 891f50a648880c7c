"""State for each entity: a stage that adds columns before the pure scorer."""
