"""What every package needs: errors, checks, paths, progress, threads and devices."""
