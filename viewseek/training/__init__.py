"""Teaching a model to explore: GRPO, an environment, and chats for supervised training."""
