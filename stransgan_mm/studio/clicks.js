// Runs once for each clickable view, with Gradio's `element` and `trigger`.
element.addEventListener('click', (event) => {
  const target = event.target.closest('[data-key]');
  if (!target) return;
  const box = target.getBoundingClientRect();
  const byKeyboard = event.detail === 0;
  trigger('click', {
    key: target.dataset.key,
    remove: 'remove' in target.dataset,
    x: byKeyboard ? 0.5 : (event.clientX - box.left) / box.width,
    y: byKeyboard ? 0.5 : (event.clientY - box.top) / box.height,
  });
});
