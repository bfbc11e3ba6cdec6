# US dollars for a million tokens, as listed by LiteLLM 1.114.2 (December 2026). --prices FILE adds to these or replaces them.
openai/gpt-5-nano: {input: 0.05, cached_input: 0.005, output: 0.4}
openai/gpt-5-mini: {input: 0.25, cached_input: 0.025, output: 2}
openai/gpt-5: {input: 1.25, cached_input: 0.125, output: 10}
openai/gpt-5.2: {input: 1.75, cached_input: 0.175, output: 14}
openai/gpt-4o-2024-08-06: {input: 2.5, cached_input: 1.25, output: 10}
openai/gpt-4o-mini: {input: 0.15, cached_input: 0.075, output: 0.6}
gemini/gemini-2.5-flash-lite: {input: 0.1, cached_input: 0.01, output: 0.4}
gemini/gemini-2.5-flash: {input: 0.3, cached_input: 0.03, output: 2.5}
gemini/gemini-2.5-pro: {input: 1.25, cached_input: 0.125, output: 10}
gemini/gemini-3.1-flash-lite: {input: 0.25, cached_input: 0.025, output: 1.5}
gemini/gemini-3.5-flash: {input: 1.5, cached_input: 0.15, output: 9}
anthropic/claude-haiku-4-5: {input: 1, output: 5}
anthropic/claude-sonnet-4-5: {input: 3, output: 15}
