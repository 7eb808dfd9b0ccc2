"""Around the corner with a cheap lidar (Zhu and Cai, 2022)."""
