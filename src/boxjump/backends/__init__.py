"""Runs steps for a batch: natively on threads, or with Box2D making each move."""
