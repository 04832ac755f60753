"""The studio in the browser: Gradio views over ``apis``. It needs the ``studio`` extra."""
