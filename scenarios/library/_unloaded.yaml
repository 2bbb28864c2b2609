version: 1
description: The feeder with no load. E is 230.9 V, Z1 is 0.06 + j0.045 ohm, and Z0 is 0.168 + j0.084 ohm
extends: _feeder.yaml
loads: [{scale: 0}]
