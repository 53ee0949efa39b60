"""MIRAGE-Bench: whether an agent's next action is faithful. A different benchmark from MirageBench."""
