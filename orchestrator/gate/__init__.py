"""Judges what a call would do, and keeps the approvals that wait for the operator."""
