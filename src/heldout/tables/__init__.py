"""Files and frames in; typed columns, linked units and the evaluation design out."""
