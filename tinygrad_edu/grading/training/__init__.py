"""`check_training`: a training loop, watched as it runs. Nothing here changes a number.

watch.py        wraps backward, and takes notes at each call; run.py keeps those for the plot
first_steps.py  judges the notes on the first steps: are the weights moved as they should be?
examples.py     the data, checked against the model, in which a call's rows are found by value
model_calls.py  wraps the model, and notes which way the loss pulls each output
pulls.py        judges those pulls; usual_losses.py recognises a loss by them
"""
