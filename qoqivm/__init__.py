"""Durable workflows as plain programs."""
