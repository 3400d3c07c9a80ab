"""Long arrays that outgrow memory, and the packing of numbers into bits."""
