package conversation

import "fmt"

// A Task is a process that announces itself to the server, before it runs the user's program.
type Task struct{ Rank, PID int }

// ParseTask parses "task RANK PID". Plugins of earlier releases send it too, so it cannot change within a Version.
func ParseTask(message string) (task Task, err error) {
	_, err = fmt.Sscanf(message, "task %d %d", &task.Rank, &task.PID)
	return task, err
}
