"""What questions and checks return. Results never change."""
