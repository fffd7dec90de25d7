"""How each kind of question becomes a payoff and a few stages."""
