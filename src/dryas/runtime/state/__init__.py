"""Makes a function see, wherever it runs, what it would see in a plain loop in the driver.

`portable` is the way in. `reach` finds what a function can get at. Of that, `variables` sends the
user's own modules, `settings` the process's settings, and `libraries` and `draws` notice what
cannot be sent. `outset` and `pickles` keep what `variables` sends consistent.
"""
