"""What is wrong with this code? Checks of a student's engine, network, loop and layers."""
