"""Baselines, inputs and experiments for the chapter on mixtures and Fisher vectors."""
