"""What Sayso does while the operator is away: triggers, missions and plans."""
