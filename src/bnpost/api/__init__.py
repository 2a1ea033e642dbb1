"""The facade: the verbs and the public classes, which turn names into integers and back."""
