"""Where the actuators are pinned, from the eXactMPC project (github.com/xuexianlim/eXactMPC).

Points are (x, y) in metres from the joint that the actuator turns, so they stay with it if a link's length changes.
A foot is in the frame of the link before that joint, and an eye in the frame of the link after it.
"""

BOOM_FOOT, BOOM_EYE = (0.135, -0.264), (1.025, 0.278)
STICK_FOOT, STICK_EYE = (0.977 - 2.05, 0.737), (-0.251, 0.158)
BUCKET_FOOT = (-0.134 - 1.05, 0.320)
ROCKER_PIVOT, BUCKET_EAR, LINK_LENGTH = (0.880 - 1.05, 0.0), (-0.014, 0.164), 0.24
"""The bucket's actuator ends where two equal links meet, one from the stick and one from the bucket."""
