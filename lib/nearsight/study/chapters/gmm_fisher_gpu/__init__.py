"""Peers, inputs and experiments for mixtures and Fisher vectors."""
