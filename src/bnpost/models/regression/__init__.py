"""Regressions for any kind of column, in the manner of an additive model (Wood, 2017).

A number is g(y) = m(x) + s(x) ε, with a rising transformation g. States have probabilities
proportional to p₀(y) exp(m(x) · ψ(y)). Each m is a sum of terms whose scales the cases set.

`basis` and `response` describe a variable as a parent and as a child, `terms` gives the prior, and
`laplace` the posterior and the evidence. `number_fit` and `states_fit` draw a `conditional` from
that, and `networks` holds all the draws that answers come from.
"""
