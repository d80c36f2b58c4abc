apiVersion: v2
name: shop
description: A web server with a migration that runs before it
version: 1.0.0
