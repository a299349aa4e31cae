"""The paper's schedule of messages, for one layer: PGMax's, iteration for iteration.

All messages start at zero and move at once, damped, through an auxiliary variable for each edge.
Between topics that are alike they do not settle, and leave none or many on, where sweeping in order
picks one. The paper's start has only such topics, so what it learns depends on the schedule.

As log odds, an edge into a present word has three messages. With `odds` those of its weight alone:

    offer  -> odds + min(0, the topic's belief - upward)        from 0
    rival  -> min(0, the word's best other offer, or its leak's)    from 0
    upward -> max(0, odds - rival)                              from the weight

A belief is the noise, less all the topic's weights, plus its upward messages and two terms that
need no messages. After `n` iterations with damping `d`:

- a leak's offer is `1 - d^n` of its odds, and a prior counts `1 - d^n - n (1 - d) d^(n-1)` of its;
- an absent word has not yet charged `d^(n-1) (d weight + (1 - d) max(0, odds))` of its weight.
"""

from noisyor.inference.interface import MaxProduct

# For an engine that is made with `paper_schedule`. Polish and unobserved cells take its usual one.
PAPER_SCHEDULE = MaxProduct(temperature=1, polish=False, sweeps=100, damping=0.5, prune=False)
