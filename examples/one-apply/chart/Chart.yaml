apiVersion: v2
name: backups
version: 0.1.0
