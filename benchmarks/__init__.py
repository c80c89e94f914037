"""Speed beside peers, and the controller leaderboard."""
