"""The long-lived service: a Faust app with a scorer agent and a trainer agent."""
