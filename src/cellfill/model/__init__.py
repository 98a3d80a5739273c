"""The pre-trained network and the closed-form evidence that it reads."""
